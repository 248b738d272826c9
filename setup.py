from pathlib import Path

from setuptools import find_packages, setup

PLOTS = ["matplotlib>=3.9,<4"]
DEMO = [*PLOTS, "gradio>=6.34,<7"]
LORA = ["peft>=0.22,<1"]
SERVE = ["fastapi>=0.168,<1", "prometheus-client>=0.27,<1", "uvicorn>=0.58,<1"]
LLM = ["openai>=3.76,<4"]
RAY = ["ray[data]>=2.61,<3"]
ONNX = ["onnx>=1.24,<2", "onnxruntime>=1.32,<2", "onnxscript>=0.7,<1"]

setup(
    name="dialogue-hf",
    version="0.1.0",
    description="Rank replies, label helpdesk turns and rate dialogues, with Hugging Face transformers.",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[
        *find_packages(include=["irrgn_hf*", "dialogue_*", "hub_cards*"]),
        "dialogue_benchmarks",
        "dialogue_examples",
    ],
    py_modules=["dialogue_moved"],
    package_dir={"dialogue_benchmarks": "benchmarks", "dialogue_examples": "examples"},
    package_data={
        "": ["py.typed"],
        "dialogue_hf": ["*/*.html", "*/*.css", "*/*.js", "*/*.yaml", "pretrained/*/*"],
        "hub_cards": ["*.md", "metrics/*.md"],
        "dialogue_examples": [
            "*.ipynb",
            "recipes/*.yaml",
            "recipes/*/*",
            "samples/*.*",
            "samples/*/*",
            "accelerate/*.yaml",
        ],
    },
    entry_points={"console_scripts": ["dialogue-hf = dialogue_cli.main:main"]},
    install_requires=[
        "accelerate>=1.16,<2",
        "datasets>=5.2,<6",
        "evaluate>=0.4.6,<0.5",
        "huggingface_hub>=2.8,<3",
        "jinja2>=3.1",
        "numpy>=2,<3",
        "openpyxl>=3.1,<4",
        "pandas>=2.2",
        "phonenumberslite>=9,<10",
        "protobuf>=5",  # with sentencepiece, for tokenizers that ship without a tokenizer.json
        "py3langid>=0.4,<0.5",
        "pyarrow>=21",
        "python-stdnum>=2,<3",
        "pyyaml>=6",
        "safetensors>=0.5",
        "scikit-learn>=1.6,<2",
        "scipy>=1.15,<2",
        "selectolax>=1,<2",
        "sentencepiece>=0.2",
        "torch>=2.13,<3",
        "tqdm>=4.66",
        "transformers>=5.27.1,<6",
    ],
    extras_require={
        "plots": PLOTS,
        "demo": DEMO,
        "onnx": ONNX,
        "serve": SERVE,
        "llm": LLM,
        "lora": LORA,
        "ray": RAY,
        "slow-tests": [*RAY, "pyspark>=4.3,<5", "trl>=1.20,<2"],
        "scatter": ["torch-scatter>=2.1.2,<3"],
        "benchmark": [*ONNX, *SERVE, "sentence-transformers>=6.3,<7"],
        "dev": [
            *DEMO,
            *LLM,
            *LORA,
            *ONNX,
            *SERVE,
            "build",
            "cohere",
            "gguf",
            "hypothesis",
            "import-linter",
            "mypy",
            "playwright",
            "pytest",
            "pytest-xdist",
            "ruff",
            "sentence-transformers>=6.3,<7",
            "setuptools>=77",
            "types-PyYAML",
        ],
    },
)
