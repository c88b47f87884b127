"""Optimizers and learning-rate schedules, under Paddle's names."""

from . import lr
from .algorithms import SGD, Adadelta, Adagrad, Adam, Adamax, AdamW, Momentum, RMSProp
from .optimizer import Optimizer
