"""The sequence model that training selected, and its agreement with held-out labels."""

from dataclasses import dataclass, field, replace

from fgar.core.formatting import format_list

MIN_KAPPA = 0.2  # below it, agreement is slight at best


@dataclass(frozen=True)
class HeldOutAgreement:
    """One class's agreement between held-out timelines and labels. None means undefined."""

    kappa: float | None
    """Cohen's kappa over time steps."""
    time_ratio: float | None
    """Predicted duration / true duration."""
    count_ratio: float | None
    """Predicted bout count / true bout count."""


@dataclass(frozen=True)
class TimelineSelection:
    """The selected sequence model, and its scores in inner cross-validation."""

    description: str
    accuracy: float | None = None
    """Biased by the selection, so the methods paragraph omits it."""
    regression_accuracy: float | None = None
    held_out: dict[str, HeldOutAgreement] = field(default_factory=dict)
    """The agreement of every class. Empty if no time could be held out."""
    labels_nothing: bool = False
    """Whether the model predicts no bout in any of its training recordings."""

    def __str__(self) -> str:
        return " ".join([self.summary, *self.warnings])

    @property
    def summary(self) -> str:
        if self.accuracy is None:
            return f"{self.description}."
        score = f"{self.accuracy:.0%} of time steps were correct in inner cross-validation"
        if self.regression_accuracy is not None:
            score += f", against {self.regression_accuracy:.0%} for regression alone"
        return f"{self.description}: {score}."

    @property
    def warnings(self) -> list[str]:
        kappas = {name: agreement.kappa for name, agreement in self.held_out.items()}
        warnings = []
        if self.labels_nothing:
            warnings.append(
                "The model labels nothing, even in its own recordings, as it cannot tell the "
                "classes apart. Label more bouts of each, with close starts and ends."
            )
        if undetected := [
            name for name, kappa in kappas.items() if kappa is not None and kappa < MIN_KAPPA
        ]:
            warnings.append(
                f"Timelines seldom or never find {format_list(undetected)} in held-out time "
                f"(kappa below {MIN_KAPPA}). Label more such bouts before you trust their counts "
                "or times."
            )
        if untested := [name for name, kappa in kappas.items() if kappa is None]:
            warnings.append(
                f"Timelines could not be tested on {format_list(untested)}. That needs such bouts "
                "in several recordings or, with one recording, in several parts of it."
            )
        return warnings

    def with_heading(self, heading: str) -> TimelineSelection:
        return replace(self, description=f"{heading}: {self.description}")
