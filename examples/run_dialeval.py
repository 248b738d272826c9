"""Train and evaluate Dialogue-BERT on DCH-2, or on your own labelled helpdesk dialogues.

RECIPE is a YAML or JSON file of flags, or the name of a bundled one. The default is nugget_cpu or
quality_cpu, as --task says.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import Trainer

from dialogue_bert_hf import DialogueBertForNuggetDetection, DialogueBertForQuality
from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_bert_hf.scoring import ComputeMetrics, Scorer
from dialogue_bert_hf.submissions import from_logits
from dialogue_hf.output import write_json
from dialogue_hf.training import dialeval
from dialogue_hf.training.arguments import check_best_metric, parse_settings, split_recipe
from dialogue_hf.training.models import load_model, optimizer_for
from dialogue_hf.training.recipes import bundled, find_recipe
from dialogue_hf.training.release import Release
from dialogue_hf.training.run import encode_splits, exit_on_error, predict, prediction_files, train
from dialogue_hf.training.seeds import run_seeds
from dialogue_hf.training.splits import sample_training, skip_evaluation_without_data
from dialogue_hf.training.tuning import hold_out_tuning, set_temperature
from dialogue_hf.training.vector_cache import use_vector_cache

HERE = Path(__file__).parent
MODELS = {"nugget": DialogueBertForNuggetDetection, "quality": DialogueBertForQuality}


def main(argv: Sequence[str] | None = None) -> dict[str, Any]:
    recipe, flags = split_recipe(argv)
    recipe_path = find_recipe(recipe or dialeval.default_recipe(flags), HERE / "recipes")
    settings = parse_settings(recipe_path, flags, dialeval.DialEvalArguments, MODELS["nugget"].config_class, __doc__)
    if len(settings.script.seeds or ()) > 1:
        return run_seeds(main, [recipe_path, *flags], settings)
    script = settings.script
    dialeval.check_task(settings)

    splits = dialeval.read_dialogue_splits(settings, bundled("samples", "helpdesk_en"))
    gold = dialeval.read_gold(splits, script.task)
    release = Release(settings, splits, dialeval.dialogue_texts)
    labels = dialeval.label_fields(settings, gold.get("train", []))

    model, processor = load_model(settings, MODELS[script.task], **labels)
    scorer = Scorer.for_config(model.config, script.alpha)
    check_best_metric(settings.training, scorer.measures)
    dialeval.check_criteria(script, splits, gold, scorer)
    sample_training(splits, settings)
    hold_out_tuning(splits, settings)
    skip_evaluation_without_data(splits, settings.training)
    gold = {name: [record.read(read_dialogue) for record in split.records] for name, split in splits.items()}
    if "train" in gold:
        model.config.temperature = settings.config.get("temperature", 1.0)  # a checkpoint's own would not fit
        if script.start_at_prior and labels:
            dialeval.start_at_prior(model, scorer, gold["train"])
    data = encode_splits(splits, processor, "Give it 'annotations', or use --test_file.")
    data, collate = use_vector_cache(settings, model, processor, data)

    trainer = Trainer(
        model=model,
        args=settings.training,
        train_dataset=data.get("train"),
        eval_dataset=data.get("tuning", data.get("dev")),
        data_collator=collate,
        processing_class=processor,
        compute_metrics=ComputeMetrics(model.config, script.alpha),
        optimizer_cls_and_kwargs=optimizer_for(model, settings),
    )
    results = train(trainer) if "train" in data else {}
    if "tuning" in data:
        results.update(set_temperature(trainer, settings, data["tuning"], gold["tuning"], scorer))

    for name, paths in prediction_files(splits, settings.training.output_dir, ".json").items():
        logits, metrics = predict(trainer, data[name], "eval" if name == "dev" else name)
        results.update(metrics)
        rows = zip(splits[name].records, logits, gold[name], strict=True)
        entries = [
            from_logits(model.config, row, dialogue.senders).to_json(record.id) for record, row, dialogue in rows
        ]
        for path in paths if trainer.is_world_process_zero() else ():
            write_json(path, entries, indent=None)
    if "dev" in gold:
        results.update(dialeval.baseline_scores(scorer, gold))
    release.finish(trainer, results)
    if "dev" in gold and trainer.is_world_process_zero():
        dialeval.report_against_prior(results)
    return results


if __name__ == "__main__":
    exit_on_error(main)
