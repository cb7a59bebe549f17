"""The report of `nearkin match`."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from nearkin import plot
from nearkin.files import Document
from nearkin.matching import Effect, Matching, Study
from nearkin.messages import counted, listing
from nearkin.plot.matching import MOST_LINES, balance_size
from nearkin.report import Page

_MOST_UNMATCHED = 200
_METRICS = {
    "tuned": "a distance that was tuned for balance",
    "auto": "the default distance",
    "propensity": "the propensity score of a logistic regression",
    "mahalanobis": "Mahalanobis' distance",
}
_LIMITS = (
    "Matching adjusts only for the covariates listed here, so whatever else made a row more likely to be treated stays "
    "in the estimate. Nor can it undo the bias from a covariate that the treatment itself has changed."
)
_HEADS = {
    "cases_before": "cases, before",
    "pool_before": "controls, before",
    "smd_before": "SMD, before",
    "cases_after": "cases",
    "pool_after": "controls",
    "smd_after": "SMD",
    "variance_ratio_after": "variance ratio",
    "ks_after": "KS",
}


def match_page(cases: Document, matching: Matching, effects: Sequence[Effect], options: Mapping[str, Any]) -> Page:
    """Return a page that shows a matching's effects, and how far they can be trusted."""
    page = Page(f"Matching of {cases.name}")
    page.text(matching.verdict, lead=True)
    if effects:
        page.heading("Effect on the treated")
        page.items(map(repr, effects))
        page.text(_LIMITS)
    page.heading("Balance")
    caption = "The cases' mean less the controls', in standard deviations (SMD). Within the band it can be neglected."
    caption += f" These are the {MOST_LINES} least balanced lines." * (len(matching.balance) > MOST_LINES)
    page.plot(lambda ax: plot.balance(matching, ax=ax), caption, balance_size(len(matching.balance)))
    shown = [
        pl.col(column).round(3).alias(head) for column, head in _HEADS.items() if column in matching.balance.columns
    ]
    page.table(matching.balance.select("column", "level", *shown))
    if isinstance(matching, Study):
        page.text("KS is the greatest difference between the two cumulative distributions, from 0 to 1.")
    if count := len(matching.unmatched):
        page.heading("Unmatched cases")
        page.text(
            counted(count, "case")
            + f", of which these are the first {_MOST_UNMATCHED}" * (count > _MOST_UNMATCHED)
            + "."
        )
        page.table(cases.values[matching.unmatched["case_row"].head(_MOST_UNMATCHED)])
    page.heading("Method")
    page.items(_method(options, isinstance(matching, Study)))
    return page


def _method(options: Mapping[str, Any], is_study: bool) -> list[str]:
    metric, (*numbers, widths) = options["metric"], options["caliper"]
    on = _METRICS[metric] if isinstance(metric, str) else f"the {type(metric).__name__} distance"
    how = (
        "Nearest-neighbour matching with"
        if options["replace"]
        else f"{options['method'].capitalize()} matching without"
    )
    lines = [f"{how} replacement, of {counted(options['k'], 'control')} to a case, on {on}."]
    if options["exact"]:
        lines.append(f"Pairs agree in {listing(options['exact'])}.")
    lines += [f"Pairs differ by at most {width:g} in {column!r}." for column, width in widths.items()]
    on_score = is_study or (isinstance(metric, str) and metric != "auto")
    unit = "standard deviations of the propensity score" if on_score else "in distance"
    lines += [f"Pairs differ by at most {number:g} {unit}." for number in numbers]
    return [*lines, f"Ties were drawn with the seed {options['random_state']}."]
