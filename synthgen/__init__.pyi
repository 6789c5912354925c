from .dataset.bins import Bins as Bins
from .dataset.reader import Dataset as Dataset
from .dataset.sample import Sample as Sample
from .errors import InputError as InputError
from .errors import SynthgenError as SynthgenError
from .evaluate.entry import evaluate_dataset as evaluate_dataset
from .evaluate.score import score_poses as score_poses
from .farm.ray_cluster import Ray as Ray
from .farm.run import render_dataset as render_dataset
from .farm.slurm import Slurm as Slurm
from .farm.stream import generate as generate
from .methods.dense.locator import DenseLocator as DenseLocator
from .methods.jointed.locator import PartsLocator as PartsLocator
from .methods.locate import calibrate_file as calibrate_file
from .methods.locate import locate_files as locate_files
from .methods.three_step.locator import Locator as Locator
from .methods.three_step.model import Model as Model
from .methods.train import train as train
from .spec.load import load_spec as load_spec
from .training.loader import Loader as Loader

__version__: str
