"""Counts to scores. Pure: a rule sees one batch's arrays and the model's settings, and no more."""

from functools import cache
from importlib import import_module

from streamnb.rules.one_vs_rest import OneVsRest
from streamnb.rules.rule import Rule
from streamnb.values.settings import Settings


def rule_of(settings: Settings) -> Rule:
    return _load(settings.rule, settings.multi_label)


@cache
def _load(name: str, multi_label: bool) -> Rule:
    """A rule is the RULE of the module that has its name, which may add a MULTI_LABEL_RULE."""
    module = import_module(f"{__name__}.{name}")
    rule: Rule = module.RULE
    return getattr(module, "MULTI_LABEL_RULE", OneVsRest(rule)) if multi_label else rule
