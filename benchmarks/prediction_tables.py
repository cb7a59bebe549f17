"""Real tables with a target. The predictors' constants were chosen on TUNING alone."""

from benchmarks.tables import from_r, mixed

# name: (R package, target, columns that give the target away or only identify rows); None for a shared table
TUNING = {
    **dict.fromkeys(["anneal", "cmc", "credit_g", "horse_colic", "sick"]),
    "attrition": ("modeldata", "Attrition", ()),
    "hpc_data": ("modeldata", "class", ()),
    "mlc_churn": ("modeldata", "churn", ()),
    "OJ": ("ISLR", "Purchase", ()),
    "Chile": ("carData", "vote", ()),
    "HMDA": ("AER", "deny", ()),
    "CPS1985": ("AER", "wage", ()),
    "Carseats": ("ISLR", "Sales", ()),
    "HousePrices": ("AER", "price", ()),
    "Sacramento": ("modeldata", "price", ()),
    "Hitters": ("ISLR", "Salary", ()),
    "Computers": ("Ecdat", "price", ()),
    "concrete": ("modeldata", "compressive_strength", ()),
    "ames": ("modeldata", "Sale_Price", ()),
    "HI": ("Ecdat", "whrswk", ("wght",)),
    "hotel_rates": ("modeldata", "avg_price_per_room", ()),
    "TV16": ("stevedata", "votetrump", ("uid",)),
}
UNSEEN = {
    **dict.fromkeys(["adult", "credit_data", "penguins"]),
    "SwissLabor": ("AER", "participation", ()),
    "HealthInsurance": ("AER", "insurance", ()),
    "BEPS": ("carData", "vote", ()),
    "Arrests": ("carData", "released", ()),
    "wa_churn": ("modeldata", "churn", ()),
    "Wage": ("ISLR", "wage", ("logwage",)),
    "SaratogaHouses": ("mosaicData", "price", ()),
    "mpg": ("ggplot2", "hwy", ("cty",)),
    "College": ("ISLR", "Outstate", ()),
    "CPS1988": ("AER", "wage", ()),
    "diamonds": ("ggplot2", "price", ()),
    "nassCDS": ("DAAG", "injSeverity", ("caseid", "dead")),
    "gss_wages": ("stevedata", "gender", ()),
    "Boston": ("MASS", "medv", ()),
    "NMES1988": ("AER", "visits", ()),
    "Mroz": ("carData", "lfp", ("lwg",)),
    "stackoverflow": ("modeldata", "Remote", ()),
}


def load(name):
    """Return X and y. Classes are text, and a numeric target is float."""
    if (source := (TUNING | UNSEEN)[name]) is None:
        table, target = mixed(name)
        return table, target.astype("str")
    package, target, drop = source
    table = from_r(package, name, drop).dropna(subset=target).reset_index(drop=True)
    y = table.pop(target)
    return table, y.astype(float if y.dtype.kind in "if" and y.nunique() > 10 else "str")
