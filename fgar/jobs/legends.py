"""One-line definitions, with units, of the measures in printed tables, by column name."""

TRACK_LEGEND = {
    "found": "percentage of frames in which the subject has a position",
    "size": "typical body length, in pixels",
}
AGREEMENT_LEGEND = {
    "kappa": "Cohen's kappa over time: 0 is chance agreement, and 1 is perfect agreement",
    "bout_f1": "F1 over bouts, which match at 50% intersection over union, from 0 to 1",
    "count_bias": "mean difference in bouts per observation, second minus first",
    "count_correlation": "Pearson correlation of the bout counts, across observations",
    "duration_bias": "mean difference in seconds per observation, second minus first",
    "duration_correlation": "Pearson correlation of the total durations, across observations",
}
EVALUATION_LEGEND = AGREEMENT_LEGEND | {
    "recall": "percentage of the class's clips that were predicted correctly",
    "precision": "percentage of the predictions of the class that were correct",
    "f1": "harmonic mean of precision and recall",
    "macro_f1": "unweighted mean of the per-class F1 scores",
    "average_precision": "area under the class's precision-recall curve",
    "least_confidence": "confidence threshold",
    "kept": "percentage of clips whose confidence reaches the threshold",
    "frame_accuracy": "percentage of labelled time steps that were predicted correctly",
    "frame_macro_f1": "unweighted mean of the per-class F1 scores over time steps",
    "edit": "100% minus the normalised edit distance between the bout sequences",
    **{
        f"f1_{overlap}": f"F1 over bouts, which match at {overlap}% intersection over union"
        for overlap in (10, 25, 50)
    },
    "frame_f1": "F1 over time steps",
    "count_bias": "mean difference in bouts per recording, predicted minus true",
    "duration_bias": "mean difference in seconds per recording, predicted minus true",
}
TRANSFER_LEGEND = {
    "before": "accuracy without the universal background model",
    "after": "accuracy with the universal background model",
}
SUMMARY_LEGEND = {
    "count": "number of bouts and point events",
    "total": "total duration, in seconds",
    "mean": "mean bout duration, in seconds",
    "latency": "seconds until the first bout",
    "share": "total duration, as a percentage of the observed and scored time",
    "distance": "path length, in the row's unit",
    "speed": "mean speed, in the row's unit per second",
    "unlabelled": "seconds without any label",
    "unseen": "seconds without usable video, or not scored",
    "unfamiliar": "seconds of unconfirmed predictions on video unlike the training data",
    "confirmed": "seconds of the total that were labelled manually",
    "held_out_kappa": "the model's Cohen's kappa on held-out training labels",
    "held_out_time_ratio": "predicted over true duration, on held-out training labels",
    "held_out_count_ratio": "predicted over true bout count, on held-out training labels",
}
COMPARISON_LEGEND = {
    "measure": "total, mean and latency are in seconds, and share is a fraction of the time",
    "mean": "mean of the measure over subjects",
    "low": "lower bound of the 95% confidence interval of the mean",
    "high": "upper bound of the 95% confidence interval of the mean",
}
