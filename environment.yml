# conda env create -f environment.yml && conda activate vln && python run_all.py
name: vln
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - anywidget>=0.9.13
  - cloudpickle>=3.0
  - filelock>=3.16
  - gymnasium>=1.0
  - h5py>=3.11
  - huggingface_hub>=1.0
  - ipykernel>=6.17
  - ipywidgets>=7.7
  - jupyter_client>=8
  - jupyter_core>=5.1
  - jupyterlab>=4.2
  - markdown-it-py>=3.0
  - matplotlib-base>=3.9
  - mdit-py-plugins>=0.4
  - myst-nb>=1.3
  - nbformat>=5.10
  - numpy>=2.0
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=10.3
  - platformdirs>=4.2
  - pydantic>=2.8
  - pypdf>=5.0
  - pytorch>=2.6,<2.14
  - rapidfuzz>=3.9
  - regex>=2024.4.16
  - requests>=2.32
  - sacrebleu>=2.4
  - safetensors>=0.5
  - scipy>=1.15
  - seaborn-base>=0.13
  - sphinx>=8.1
  - sphinx-book-theme>=1.1
  - threadpoolctl>=3.5
  - tqdm>=4.66
  - traitlets>=5.9
  - transformers>=5.0
  - urllib3>=2.0
  # for --scheduler, --tensorboard and the tests
  - distributed>=2025.1
  - networkx
  - psutil
  - pytest
  - pytest-xdist
  - tensorboard>=2.18
  # this checkout itself, so that the notebooks can import it
  - pip:
      - --editable .
      - math-core>=0.9,<0.10
      - sphinx-revealjs>=3.2,<4
      - py360convert  # for the tests
