"""Runs a cross-encoder in this process. It needs the extra `local-judge`."""

import functools
import importlib.util
from collections.abc import Callable, Sequence
from typing import Any

from monitor.base.errors import SettingError
from monitor.judgments.model.port import TOP_GRADE, JudgeStopped, ModelAnswer, Question

_MOST_TOKENS = 256
_BATCH = 16


class CrossEncoder:
    """A grade is three times the sigmoid of the model's score, rounded."""

    def __init__(self, name: str) -> None:
        if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
            raise SettingError(
                'without --judge-url the model runs here, which needs the extra: pip install ".[local-judge]"'
            )
        self._name = name

    @functools.cached_property
    def _loaded(self) -> tuple[Any, Any]:
        """The tokenizer and the model. Loading is slow, so it waits until a pair lacks a grade."""
        from transformers import AutoModelForSequenceClassification, AutoTokenizer, logging

        logging.disable_progress_bar()
        try:
            # Neither code nor pickles from a model's folder are run.
            tokenizer = AutoTokenizer.from_pretrained(self._name, trust_remote_code=False)
            model, found = AutoModelForSequenceClassification.from_pretrained(
                self._name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise JudgeStopped(
                f'cannot load the cross-encoder "{self._name}" (an API needs --judge-url): {cause}'
            ) from None
        if model.config.num_labels != 1 or found["missing_keys"]:
            raise JudgeStopped(f'"{self._name}" is no cross-encoder that gives a pair one score')
        return tokenizer, model.eval()

    def ask(self, questions: Sequence[Question], take: Callable[[Question, ModelAnswer], None]) -> None:
        import torch

        tokenizer, model = self._loaded
        alike = sorted(questions, key=lambda each: len(each.query) + len(each.text))  # so that few are padded
        for start in range(0, len(alike), _BATCH):
            batch = alike[start : start + _BATCH]
            inputs = tokenizer(
                [each.query for each in batch], [each.text for each in batch],
                truncation=True, max_length=_MOST_TOKENS, padding=True, return_tensors="pt",
            )  # fmt: skip
            with torch.inference_mode():
                grades = (TOP_GRADE * model(**inputs).logits[:, 0].sigmoid()).round().int().tolist()
            for question, grade, tokens in zip(batch, grades, inputs["attention_mask"].sum(1), strict=True):
                take(question, ModelAnswer(grade, tokens=int(tokens)))

    def close(self) -> None:
        """It holds nothing but memory."""
