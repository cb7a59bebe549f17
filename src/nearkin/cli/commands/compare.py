"""`nearkin compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearkin.cli.columns import split, whole_numbers
from nearkin.cli.notes import say
from nearkin.cli.options import Task, Texts, option

if TYPE_CHECKING:
    from nearkin.cli.job import Job


def compare(
    job: "Job",
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="One table, or several with the same target.")],
    k: Annotated[str | None, option("-k", "N", "How many rows vote: one number, or several as in 1,5,9.")] = None,
    folds: Annotated[int, option("--folds", "N", "The number of folds. By default, 10.", min=2)] = 10,
    repeats: Annotated[int, option("--repeats", "N", "How often to shuffle and split. By default, once.", min=1)] = 1,
    score: Annotated[
        Texts, option("--score", "NAMES", "accuracy, balanced_accuracy, r2, mean_error and others. The first ranks.")
    ] = None,
    task: Task = "auto",
    report: Annotated[Path | None, option("--report", "FILE", "Write a page with plots and tests, as HTML.")] = None,
) -> None:
    """Find which distance predicts a column best.

    All distances, or those listed as in --metric gower,hvdm, are cross-validated on the same folds. The result is
    their ranking, with a verdict on which differences are significant.

    \b
    Example:
      nearkin compare patients.csv --target diagnosis --group patient --report distances.html
    """
    options = job.options
    if options.target is None:
        raise ValueError("Name the column to predict with --target.")
    ks = whole_numbers("-k", k) if k else None
    documents = job.read(*files, alike=False, pages=[report])
    if len({document.name for document in documents}) < len(documents):
        raise ValueError("A file is named twice. Each table can be compared only once.")

    import nearkin
    from nearkin.cli.fitting import configured, kinds_in, targets
    from nearkin.cli.waiting import working
    from nearkin.evaluation.candidates import ONE_HOT, name_candidates
    from nearkin.files import whole_file

    listed = [name for text in options.metric for name in split(text)] if options.metric else None
    tables = {each.name: (each.values, each.worded(targets(job, each))) for each in documents}
    with working(None):
        comparison = nearkin.compare(
            tables,
            kinds={each.name: kinds_in(job, each) for each in documents},
            groups={each.name: job.column(each, options.group) for each in documents} if options.group else None,
            metrics={name: configured(job, name) for name in name_candidates(listed) if name != ONE_HOT},
            n_neighbors=ks,
            scoring=[name for text in score for name in split(text)] if score else None,
            cv=folds,
            repeats=repeats,
            task=task,
            random_state=options.seed,
            n_jobs=options.jobs,
        )
    for document in documents:
        own = comparison.columns.filter(table=document.name)
        job.tell_kinds(document, dict.fromkeys(document.values.columns, "ignore") | dict(own["column", "kind"].rows()))
    if report:
        with whole_file(report) as draft:
            comparison.to_html(draft)
        say(f"Wrote the report to {report}.")
    if job.on_screen:
        print(f"\n{comparison}")
        return
    skipped = [f"Skipped {name}. {reason}" for name, reason in comparison.skipped.items()]
    for remark in (*skipped, *comparison.notes, comparison.verdict):
        say(remark)
    job.write(comparison.summary.fill_nan(None))
