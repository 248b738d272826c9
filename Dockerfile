# `dialogue-hf serve`. This file has never been built.
#   docker build -t dialogue-hf .
#   docker run -p 127.0.0.1:8000:8000 -v "$PWD/runs/replies:/model:ro" --user "$(id -u)" -e HOME=/tmp -e USER=server \
#       -e DIALOGUE_HF_API_KEY dialogue-hf --model /model
FROM python:3.11-slim
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY constraints.txt /src/
RUN pip install --no-cache-dir -c /src/constraints.txt --no-deps --index-url "$TORCH_INDEX" torch
COPY . /src
RUN pip install --no-cache-dir -c /src/constraints.txt "/src[serve]" && rm -r /src && useradd --create-home server
USER server
EXPOSE 8000
HEALTHCHECK --start-period=5m CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["dialogue-hf", "serve", "--host", "0.0.0.0"]
