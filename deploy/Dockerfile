# From the project's root: docker build -f deploy/Dockerfile -t dupstream .
FROM python:3.11-slim AS base
ENV PATH=/opt/dupstream/bin:$PATH NUMBA_CACHE_DIR=/opt/kernels

# numba would otherwise compile for the builder's own processor, and again on every other.
FROM base AS on-amd64
ENV NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=""

FROM base AS on-arm64
ENV NUMBA_CPU_NAME=generic NUMBA_CPU_FEATURES=""

FROM on-$TARGETARCH AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY matcher matcher
COPY stream stream
RUN python -m venv /opt/dupstream && pip install --no-cache-dir --constraint requirements.lock .
RUN dupstream compile

FROM on-$TARGETARCH
COPY --from=build /opt/dupstream /opt/dupstream
# numba uses a cache only if it could write there.
COPY --from=build --chown=10001:10001 /opt/kernels /opt/kernels
RUN install --directory --owner 10001 --group 10001 /data
USER 10001:10001
WORKDIR /data
EXPOSE 6066
ENTRYPOINT ["dupstream"]
CMD ["--help"]
