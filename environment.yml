# conda env create -f environment.yml && conda activate gpulab && jupyter lab notebooks
name: gpulab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - cloudpickle
  - cxx-compiler
  - filelock
  - hatchling
  - hypothesis
  - ipywidgets>=8
  - jupyterlab>=4
  - matplotlib-base>=3.8
  - msgspec>=0.21
  - nbclient
  - nbgrader>=0.9.5
  - nbval>=0.11
  - networkx
  - ninja
  - numpy
  - pillow
  - pillow-heif
  - pip
  - platformdirs
  - psutil
  - pytest
  - pytest-xdist>=3.8
  - pytorch>=2.8
  - setuptools
  - tabulate
  - tqdm
  - pip:
      - --editable .
