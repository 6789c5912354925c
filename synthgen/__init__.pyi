from .dataset.bins import Bins as Bins
from .dataset.reader import Dataset as Dataset
from .dataset.sample import Sample as Sample
from .errors import InputError as InputError
from .errors import SynthgenError as SynthgenError
from .farm.ray_cluster import Ray as Ray
from .farm.run import render_dataset as render_dataset
from .farm.slurm import Slurm as Slurm
from .farm.stream import generate as generate
from .methods.dense.locator import DenseLocator as DenseLocator
from .methods.jointed.locator import PartsLocator as PartsLocator
from .methods.three_step.locator import Locator as Locator
from .methods.three_step.model import Model as Model
from .spec.load import load_spec as load_spec
from .training.loader import Loader as Loader
from .training.trainer import train as train

__version__: str
