"""Turns the models and checks that a user names into one judge."""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from dialogue_bert_hf.checks import Check

from ..data.options import LLMOptions
from ..judges.check_files import DEFAULT, ZERO_SHOT, CheckSpec, has_default, is_zero_shot, read_checks, without_default
from ..judges.combined import CombinedJudge
from ..judges.dialogue_bert import DialogueBertJudge
from ..judges.interface import Judge, info_of
from ..judges.llm import LLMJudge
from ..judges.zero_shot import ZeroShotJudge
from ..notices import logger
from ..pretrained.adapters import SUPPORT
from .loading import Model, model_name, quiet_without_a_terminal
from .precision import set_precision
from .runner import Runner

NO_CHECKS_IN_A_SUBMISSION = "A DialEval submission (.json) has no place for checks. For lines, write .jsonl."


def _as_judge(runner: Runner, model: Model, tempered: bool) -> Judge:
    loaded = runner.load(model, "analyze")
    if isinstance(loaded, Judge):
        return loaded
    return DialogueBertJudge(loaded.with_options(), model_name(model), runner.batch_size, runner.batch_tokens, tempered)


def choose_judges(
    runner: Runner, models: Sequence[Model], checks: CheckSpec, language: str | None, tempered: bool = False
) -> CombinedJudge:
    """Return the models and the checks as one judge. With neither, that is the support model."""
    quiet_without_a_terminal()
    checks = checks or ([] if models else DEFAULT)
    chosen = read_checks([ZERO_SHOT] * any(map(is_zero_shot, models)), language) + read_checks(checks, language)
    judges = [_as_judge(runner, model, tempered) for model in models if not is_zero_shot(model)]
    ours = [judge for judge in judges if isinstance(judge, DialogueBertJudge)]
    if len({judge.result_key for judge in ours}) < len(ours):
        raise ValueError("Two models are for the same task. Give one nugget, quality or checks model of each.")
    # What `train ratings` and `train labels` were given to show beside their model.
    shown_with = [getattr(judge.info.config, "shown_with", {}) for judge in ours if not tempered]
    chosen = [Check.from_dict(fields) for each in shown_with for fields in each.get("checks", ())] + chosen
    has_checks = any(judge.result_key == "checks" for judge in ours)
    wants_support = has_default(checks) or (not has_checks and any(each.get(DEFAULT) for each in shown_with))
    if wants_support and SUPPORT not in map(model_name, models):
        judges.insert(0, _as_judge(runner, SUPPORT, tempered))
    judges.sort(key=lambda judge: getattr(judge, "result_key", None) != "checks")  # so that one task's own model wins
    if tempered and not any(hasattr(info_of(j).config, key) for j in judges for key in ("role_labels", "criteria")):
        raise ValueError(NO_CHECKS_IN_A_SUBMISSION)
    needed = [check for judge in ours for check in judge.pipe.processor.checks]
    if shown := list({check.name: check for check in needed + chosen}.values()):
        prepare = partial(set_precision, precision=runner.precision)
        judges.append(zero_shot := ZeroShotJudge(shown, runner.device, language or ("en" if chosen else None), prepare))
        for judge in ours if needed else ():  # a format 2 head reads the scores of checks, which are then computed once
            zero_shot.load()
            judge.pipe.processor = copy.copy(judge.pipe.processor)
            judge.pipe.processor.judge = zero_shot.scorer
    combined = CombinedJudge(sorted(judges, key=lambda judge: info_of(judge).is_remote))  # a paid answer wins
    if all(info.checks for info in combined.infos) and not any(check.risk for check in combined.info.checks):
        logger.warning("No check counts toward the risk, which is therefore 0. Add `checks='default'`.")
    return combined


def llm_judge(options: LLMOptions, checks: CheckSpec, cache: Path | None = None) -> LLMJudge:
    checks = [DEFAULT, *without_default(checks or [])] if options.llm_limit else checks  # it replaces the local risk
    given: dict[str, Any] = {"concurrency": options.llm_concurrency} if options.llm_concurrency else {}
    return LLMJudge(str(options.llm), options.llm_url, checks=checks, policy=options.policy, cache=cache, **given)
