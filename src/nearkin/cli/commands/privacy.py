"""`nearkin privacy`."""

import polars as pl

from nearkin.cli.fitting import make_distance
from nearkin.cli.job import Job
from nearkin.cli.notes import say
from nearkin.matching import closest_records
from nearkin.messages import NearkinError
from nearkin.waiting import working


def run(job: Job, synthetic_file: str, real_file: str, holdout: str | None) -> None:
    """Write each synthetic row's closest real record, and give the verdict."""
    synthetic, real, *held_out = job.read(synthetic_file, real_file, holdout)
    job.expect(len(synthetic), 7)
    real_labels, distance = job.labels(real), make_distance(job, real)
    if distance.needs_y:
        raise NearkinError("This command takes a distance that needs no target, such as gower or heom.")
    with working("Searching", measured=False):
        result = closest_records(synthetic.values, real.values, *(other.values for other in held_out), metric=distance)
    job.tell_kinds(real, result.metric.schema_.kind_by_column)
    say(result.verdict)
    records = result.records.fill_nan(None)
    closest = real_labels.gather(records["real_row"].replace(-1, None))
    job.write(records.select(synthetic.positions.alias("synthetic"), closest.alias("real"), pl.exclude("real_row")))
