"""A generalised model's family, read from its arguments."""

import re

from ...checks import check_arguments, check_choice
from ...engines.linear.families import FAMILY_LINKS, QUASI_VARIANCES, Family
from ...errors import EnsembleFormulaError

# R's spellings: binomial(), binomial("probit"), quasi(link = log, variance = "mu(1-mu)").
_FAMILY_CALL = re.compile(r"([\w.]+)\((.*)\)")
_SPELLINGS = {"gamma": "Gamma", "inverse_gaussian": "inverse.gaussian"}
# What other packages call a family, and what serves here. The nearest spelling would mislead.
_ELSEWHERE = {
    r"neg(ative)?.?bin.*|nb\d?|nbinom.*": 'For overdispersed counts, use family="quasipoisson".',
    r"tw|tweedie|compound.?poisson": 'For amounts with zeros, use family="quasipoisson".',
    r"zi.*|zero.?infl.*|hurdle.*|.*(trunc|gen|com).*pois.*": (
        'Fit y > 0 with family="binomial", or allow for overdispersion with family="quasipoisson".'
    ),
    r"multinom.*|categorical|ordinal|cumulative|ocat|polr": (
        "For more than two classes, use ranger, lightgbm or ensemble."
    ),
    r"beta.*|betr": 'For shares, or overdispersed successes, use family="quasibinomial".',
    r"cox.*|weibull|surv.*": "Censored times need a survival model, such as statsmodels' PHReg.",
    r"logistic|logit|bernoulli|binary": 'For a logistic regression, use family="binomial".',
    r"probit|cloglog|cauchit": 'That is a link: give it as link=, with family="binomial".',
    r"normal|linear": 'For normal errors, use family="gaussian".',
    r"log.?normal": "Use lm, with log(y) as the response.",
    r"exponential": 'For positive amounts, use family="Gamma".',
}


def read_family(family: object, link: object, variance: object) -> Family:
    if isinstance(family, str):
        _refuse_absent(family.partition("(")[0].strip())
        if call := _FAMILY_CALL.fullmatch(re.sub(r"""[ "']""", "", family)):
            inside = _call_arguments(call[1], call[2])
            link = _given_once(family, "link", inside.get("link"), link)
            variance = _given_once(family, "variance", inside.get("variance"), variance)
            family = call[1]
        family = _SPELLINGS.get(family, family)
    name = check_choice("family", family, FAMILY_LINKS)
    links = FAMILY_LINKS[name]
    chosen = links[0] if link is None else check_choice(f"The link of {name}", link, links)
    if variance is None:
        return Family(name, chosen)
    if name != "quasi":
        raise EnsembleFormulaError(f'variance= is for family="quasi"; {name} has its own.')
    return Family(name, chosen, check_choice("variance", variance, QUASI_VARIANCES))


def _refuse_absent(name: str) -> None:
    if name not in FAMILY_LINKS:
        for pattern, remedy in _ELSEWHERE.items():
            if re.fullmatch(pattern, name.rpartition("::")[2].lower()):
                raise EnsembleFormulaError(f"glm has no {name} family. {remedy}")


def _call_arguments(name: str, text: str) -> dict[str, str]:
    options, parts = ("link", "variance"), [part for part in text.split(",") if part]
    named = dict(part.split("=", 1) for part in parts if "=" in part)
    check_arguments(name, named, options)
    free = [option for option in options if option not in named]
    return named | dict(zip(free, (part for part in parts if "=" not in part), strict=False))


def _given_once(family: str, option: str, inside: str | None, beside: object) -> object:
    if inside and beside not in (None, inside):
        raise EnsembleFormulaError(
            f"{family} and {option}={beside!r} name two {option}s. Give one."
        )
    return inside or beside
