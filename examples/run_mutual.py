"""Train and evaluate IRRGN on MuTual, or on your own dialogues with candidate replies, or raw logs.

RECIPE is a YAML or JSON file of flags, or the name of a bundled one. The default is mutual_cpu.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import Trainer

from dialogue_hf.data.submitted import for_leaderboard
from dialogue_hf.output import open_output
from dialogue_hf.training.arguments import check_best_metric, parse_settings, split_recipe
from dialogue_hf.training.calibration import calibrate
from dialogue_hf.training.models import load_model, optimizer_for
from dialogue_hf.training.mutual import (
    MuTualArguments,
    draw_training,
    prepare_fit,
    read_reply_splits,
    safe_reply_scores,
)
from dialogue_hf.training.plain_head import layer_fields
from dialogue_hf.training.recipes import bundled, find_recipe
from dialogue_hf.training.release import Release
from dialogue_hf.training.run import encode_splits, exit_on_error, predict, prediction_files, train
from dialogue_hf.training.seeds import run_seeds
from dialogue_hf.training.splits import skip_evaluation_without_data
from dialogue_hf.training.vector_cache import use_vector_cache
from irrgn_hf import IRRGNConfig, IRRGNForMultipleChoice
from irrgn_hf.metrics import compute_metrics
from irrgn_hf.mutual import item_texts, leaderboard_line

HERE = Path(__file__).parent


def main(argv: Sequence[str] | None = None) -> dict[str, Any]:
    recipe, flags = split_recipe(argv)
    recipe_path = find_recipe(recipe or "mutual_cpu", HERE / "recipes")
    settings = parse_settings(recipe_path, flags, MuTualArguments, IRRGNConfig, __doc__)
    if len(settings.script.seeds or ()) > 1:
        return run_seeds(main, [recipe_path, *flags], settings)
    check_best_metric(settings.training, ["recall_at_1", "recall_at_2", "mrr", "map", "ndcg"])

    splits = read_reply_splits(settings, bundled("samples", "replies"))
    release = Release(settings, splits, item_texts)
    draw_training(splits, settings)
    skip_evaluation_without_data(splits, settings.training)
    outputs = prediction_files(splits, settings.training.output_dir, ".tsv")
    for name in outputs:  # a bad id must stop the run now, not after hours of training
        splits[name].records = list(for_leaderboard(splits[name].records))

    model, processor = load_model(settings, IRRGNForMultipleChoice, **layer_fields(settings))
    prepare_fit(splits, model.config)
    data = encode_splits(splits, processor, "Give it 'answers' (a letter) or 'label' (an index), or use --test_file.")
    data, collate = use_vector_cache(settings, model, processor, data)

    trainer = Trainer(
        model=model,
        args=settings.training,
        train_dataset=data.get("train"),
        eval_dataset=data.get("dev"),
        data_collator=collate,
        processing_class=processor,
        compute_metrics=compute_metrics,
        optimizer_cls_and_kwargs=optimizer_for(model, settings),
    )
    results = train(trainer) if "train" in data else {}
    if "calibration" in data:
        results |= calibrate(trainer, data["calibration"], splits["calibration"].records)

    for name, paths in outputs.items():
        prefix = "eval" if name == "dev" else name
        logits, metrics = predict(trainer, data[name], prefix)
        results.update(
            metrics | safe_reply_scores(splits[name].records, logits, model.config.safe_reply_pattern, prefix)
        )
        rows = zip(splits[name].records, logits, data[name]["option_mask"], strict=True)
        lines = [leaderboard_line(record.id, scores[: len(options)]) for record, scores, options in rows]
        for path in paths if trainer.is_world_process_zero() else ():
            with open_output(path) as stream:
                stream.writelines(lines)
    release.finish(trainer, results)
    return results


if __name__ == "__main__":
    exit_on_error(main)
