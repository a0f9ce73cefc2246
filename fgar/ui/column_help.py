"""Headings and tooltips of table columns, by column name."""

COLUMN_HEADINGS = {
    "total": "Total (s)",
    "latency": "Latency (s)",
    "unlabelled": "Unlabelled (s)",
    "unseen": "Unseen (s)",
    "unfamiliar": "Unfamiliar (s)",
    "confirmed": "Confirmed (s)",
    "bin_start": "Bin start (s)",
    "bin_end": "Bin end (s)",
    "count_bias": "Count bias (bouts)",
    "duration_bias": "Duration bias (s)",
    "frame_f1": "Frame F1",
    "bout_f1": "Bout F1",
    "least_confidence": "Minimum confidence",
    "low": "95% CI low",
    "high": "95% CI high",
}
"""A column that is not listed is headed by its capitalised name."""

COLUMN_DESCRIPTIONS = {
    # Classification
    "accuracy": "Fraction of the clips that are classified correctly.",
    "recall": "Fraction of this class's clips that are predicted as this class.",
    "precision": "Fraction of the predictions of this class that are correct.",
    "f1": "Harmonic mean of precision and recall.",
    "average_precision": "Precision averaged over recall: how well this class's clips rank first.",
    "confidence": "The model's estimate of the probability that its label is correct.",
    "least_confidence": "Predictions with a lower confidence are discarded.",
    "kept": "Fraction of the test clips that reach the minimum confidence.",
    # Sweeps and transfer studies
    "mixtures": "Number of Gaussian components in the universal background model.",
    "rank": "Dimensions of the attribute vector, per descriptor.",
    "before": "Accuracy from the labelled clips alone.",
    "after": "Accuracy with the universal background model from other videos.",
    # Summaries
    "count": "Number of bouts and point events.",
    "total": "Total duration of the bouts.",
    "mean": "Mean bout duration in seconds or, in the table of means, the mean over subjects.",
    "latency": "Time from the start of the observation or bin to the first bout.",
    "share": "Total duration as a fraction of the observed and scored time.",
    "distance": "Distance travelled during the bouts, in the row's unit.",
    "speed": "Mean speed during the bouts, in the row's unit per second.",
    "unlabelled": "Time without any label.",
    "unseen": "Unlabelled time that had no usable image or was not scored.",
    "unfamiliar": "Part of the total that is unlike the training data and is not confirmed.",
    "confirmed": "Part of the total that a person labelled.",
    "held_out_kappa": "The model's Cohen's kappa on held-out labels.",
    "held_out_time_ratio": "Predicted over true duration, on held-out labels.",
    "held_out_count_ratio": "Predicted over true number of bouts, on held-out labels.",
    # Agreement
    "kappa": "Cohen's kappa over time: 1 is perfect agreement, and 0 is chance.",
    "frame_f1": "Harmonic mean of precision and recall over frames.",
    "bout_f1": "F1 over bouts, which match if their intersection over union is at least 50%.",
    "count_bias": "Mean difference per recording: predicted minus true, or second minus first.",
    "duration_bias": "Mean difference per recording: predicted minus true, or second minus first.",
    "count_correlation": "Correlation of the two bout counts over recordings.",
    "duration_correlation": "Correlation of the two total durations over recordings.",
}
