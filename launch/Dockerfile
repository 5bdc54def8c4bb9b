# The GPU server. This image has not been built or run yet.
#   docker build -f launch/Dockerfile -t dart-vtg .
#   docker run --gpus all --ipc host -p 8000:8000 -e DART_VTG_API_KEY -v dart-vtg:/data dart-vtg

# The devel image, since vLLM compiles kernels when it starts.
FROM nvidia/cuda:13.0.1-devel-ubuntu24.04

RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/venv \
    && install --directory --owner ubuntu /data
ENV PATH=/opt/venv/bin:$PATH

WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY kernels kernels
COPY engine engine
COPY launch launch
RUN pip install --no-cache-dir --constraint constraints.txt ".[gpu]"

# Models, the embedding cache and uploads all lie under the home folder.
USER ubuntu
ENV HOME=/data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30m CMD python -c "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"
ENTRYPOINT ["dart-vtg", "serve", "--host", "0.0.0.0"]
