"""The pipeline diagram (the paper's Figure 2), with a job's current stage highlighted."""

import streamlit as st

from fgar.plots.style import BLUE
from fgar.runtime.progress import DOWNLOAD_SOURCES, Stage

_TRAINING_STAGES = (Stage.VALIDATE, Stage.LEARN, Stage.TUNE)
_STAGES_BY_NODE = {
    "Video": (Stage.RENDER,),
    r"Local features\ndense trajectories": (
        Stage.EXTRACT,
        Stage.EXTRACT_ADDITIONAL,
        *DOWNLOAD_SOURCES,
    ),
    r"Universal background model\nGaussian mixture": _TRAINING_STAGES,
    r"Attribute vector per clip\nMAP adaptation, factor analysis": _TRAINING_STAGES,
    r"Classifier\nSVM": (Stage.VALIDATE, Stage.CLASSIFY),
}


def show_pipeline(stage: str = "") -> None:
    highlight = f'fillcolor="{BLUE}", fontcolor=white'
    nodes = [
        f'{index} [label="{label}", {highlight if stage in stages else ""}]'
        for index, (label, stages) in enumerate(_STAGES_BY_NODE.items())
    ]
    st.graphviz_chart(
        f"""digraph {{
            rankdir=LR; bgcolor=transparent; ranksep=0.3; edge [color=gray55]
            node [shape=box, style="rounded,filled", penwidth=0, fillcolor="#E4E8EE", fontsize=11,
                  fontname=Helvetica, fontcolor="#222222", margin="0.18,0.08"]
            {"; ".join(nodes)}; {" -> ".join(map(str, range(len(nodes))))}
        }}"""
    )
