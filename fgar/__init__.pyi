from fgar.core.crop import Crop as Crop
from fgar.core.errors import FgarError as FgarError
from fgar.core.observation import Observation as Observation
from fgar.core.segment import Segment as Segment
from fgar.core.settings import Settings as Settings
from fgar.datasets.dataset import Dataset as Dataset
from fgar.datasets.loading import load_dataset as load_dataset
from fgar.datasets.outputs import write_timelines as write_timelines
from fgar.demo.rendering import render_demo as render_demo
from fgar.estimators import ActionClassifier as ActionClassifier
from fgar.estimators import AttributeVectorizer as AttributeVectorizer
from fgar.evaluation.curve import curve as curve
from fgar.evaluation.evaluate import evaluate as evaluate
from fgar.evaluation.runs import Run as Run
from fgar.evaluation.scoring import score as score
from fgar.evaluation.studies import sweep as sweep
from fgar.evaluation.studies import transfer as transfer
from fgar.labelling.queries import search as search
from fgar.labelling.queries import suggest as suggest
from fgar.measures.agreement import agree as agree
from fgar.measures.corrections import corrected as corrected
from fgar.measures.subjects import compare as compare
from fgar.measures.summary import summarise as summarise
from fgar.plots.annotated_video import render as render
from fgar.recognizer import Recognizer as Recognizer
from fgar.tracks import track as track

__version__: str
