"""`edge model`: the group of commands that work on model files."""

import click

from edge.cli.main import LazyGroup

COMMANDS = {
    "inspect": "Show what a model file holds, and where each fact came from.",
    "list": "List the zoo's networks and the bundles that are built.",
    "build": "Make FP32 and INT8 variants of a network for both runtimes.",
    "quantize": "Make an INT8 variant that keeps the accuracy.",
    "train": "Train a network on a folder of photos.",
    "prune": "Remove channels to make a network faster.",
    "explain": "Draw what a network looks at.",
}


@click.group(cls=LazyGroup, summaries=COMMANDS, prefix="edge.cli.model_")
def command() -> None:
    """Inspect, build, train and quantise models."""
