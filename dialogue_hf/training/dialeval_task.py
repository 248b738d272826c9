"""Training Dialogue-BERT on annotated dialogues, for `run_dialeval.py`."""

from transformers import Trainer

from dialogue_bert_hf import DialogueBertForNuggetDetection, DialogueBertForQuality
from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_bert_hf.scoring import ComputeMetrics, Scorer
from dialogue_bert_hf.submissions import from_logits

from ..output import write_json
from . import dialeval
from .arguments import Settings, check_best_metric
from .models import load_model
from .release import Release
from .run import encode_splits, predict, prediction_files
from .runner import Results, Task
from .splits import Split, sample_training, skip_evaluation_without_data
from .tuning import hold_out_tuning, set_temperature
from .vector_cache import use_vector_cache

MODELS = {"nugget": DialogueBertForNuggetDetection, "quality": DialogueBertForQuality}


class DialEvalTask(Task):
    """Trains for nuggets or quality, fits a temperature, and writes a submission for each split that it predicts."""

    def __init__(self, settings: Settings, splits: dict[str, Split]) -> None:
        self.settings, self.splits, script = settings, splits, settings.script
        gold = dialeval.read_gold(splits, script.task)
        self.release = Release(settings, splits, dialeval.dialogue_texts)
        labels = dialeval.label_fields(settings, gold.get("train", []))
        self.model, self.processor = load_model(settings, MODELS[script.task], **labels)
        self.scorer = Scorer.for_config(self.model.config, script.alpha)
        check_best_metric(settings.training, self.scorer.measures)
        dialeval.check_criteria(script, splits, gold, self.scorer)

        sample_training(splits, settings)
        hold_out_tuning(splits, settings)
        skip_evaluation_without_data(splits, settings.training)
        self.gold = {name: [record.read(read_dialogue) for record in split.records] for name, split in splits.items()}
        if "train" in splits:
            self.model.config.temperature = settings.config.get("temperature", 1.0)  # a checkpoint's would not fit
            if script.start_at_prior and labels:
                dialeval.start_at_prior(self.model, self.scorer, self.gold["train"])
        encoded = encode_splits(splits, self.processor, "Give it 'annotations', or use --test_file.")
        self.data, self.collate = use_vector_cache(settings, self.model, self.processor, encoded)
        self.train_data, self.eval_data = self.data.get("train"), self.data.get("tuning", self.data.get("dev"))
        self.compute_metrics = ComputeMetrics(self.model.config, script.alpha)

    def fit(self, trainer: Trainer) -> Results:
        results = super().fit(trainer)
        if "tuning" in self.data:
            results |= set_temperature(trainer, self.settings, self.data["tuning"], self.gold["tuning"], self.scorer)
        return results

    def evaluate(self, trainer: Trainer) -> Results:
        results: Results = {}
        for name, paths in prediction_files(self.splits, self.settings.training.output_dir, ".json").items():
            logits, metrics = predict(trainer, self.data[name], "eval" if name == "dev" else name)
            results |= metrics
            rows = zip(self.splits[name].records, logits, self.gold[name], strict=True)
            entries = [from_logits(self.model.config, row, gold.senders).to_json(r.id) for r, row, gold in rows]
            for path in paths if trainer.is_world_process_zero() else ():
                write_json(path, entries, indent=None)
        if "dev" in self.gold:
            results |= dialeval.baseline_scores(self.scorer, self.gold)
            dialeval.report_against_prior(results)
        return results
