"""`nearkin compare`."""

from pathlib import Path
from typing import Literal

from nearkin.cli.fitting import configured, kinds_in, targets
from nearkin.cli.job import Job, write_report
from nearkin.cli.notes import say, spelled
from nearkin.cli.options import Texts
from nearkin.cli.parsing import split, whole_numbers
from nearkin.evaluation import compare
from nearkin.evaluation.candidates import ONE_HOT, name_candidates
from nearkin.messages import NearkinError


def run(
    job: Job,
    files: Texts,
    k: str | None,
    folds: int,
    repeats: int,
    score: Texts,
    task: Literal["auto", "classification", "regression"],
    report: Path | None,
) -> None:
    """Cross-validate the distances, and write their ranking."""
    job.require_target()
    options = job.options
    ks = whole_numbers("-k", k) if k else None
    documents = job.read(*files, alike=False, pages=[report])
    if len({document.name for document in documents}) < len(documents):
        raise NearkinError("A file is named twice. Each table can be compared only once.")

    names = name_candidates(split(*options.metric) or None)
    tables = {each.name: (each.values, each.worded(targets(job, each))) for each in documents}
    comparison = compare(
        tables,
        kinds={each.name: kinds_in(job, each) for each in documents},
        groups={each.name: job.column(each, options.group) for each in documents} if options.group else None,
        metrics={name: configured(job, name) for name in names if name != ONE_HOT},
        n_neighbors=ks,
        scoring=split(*score) or None,
        cv=folds,
        repeats=repeats,
        task=task,
        random_state=options.seed,
        n_jobs=options.jobs,
    )
    comparison._spell = spelled
    for document in documents:
        own = comparison.columns.filter(table=document.name)
        job.tell_kinds(document, dict.fromkeys(document.values.columns, "ignore") | dict(own["column", "kind"].rows()))
    if report:
        write_report(comparison.to_html, report)
    if job.on_screen:
        print(f"\n{comparison}")
        return
    for remark in (*comparison.remarks, comparison.verdict):
        say(remark)
    job.write(comparison.summary.fill_nan(None))
