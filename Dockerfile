FROM python:3.11.13-slim-bookworm AS base
# Numba keys its cache by processor. Generic code is loaded wherever the image runs.
ENV PATH=/opt/searchmon/venv/bin:$PATH NUMBA_CPU_NAME=generic

FROM base AS build
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /src
COPY . .
RUN UV_PROJECT_ENVIRONMENT=/opt/searchmon/venv \
    uv sync --frozen --no-dev --no-editable --extra confluent --compile-bytecode --link-mode copy
RUN NUMBA_CACHE_DIR=/opt/searchmon/kernels python deploy/image/compile_kernels.py
RUN cp deploy/image/entrypoint /opt/searchmon/

FROM base
RUN useradd --uid 10001 --user-group searchmon && install -d -m 700 -o searchmon -g searchmon /var/lib/searchmon
COPY --from=build /opt/searchmon /opt/searchmon
ENV NUMBA_CACHE_DIR=/tmp/kernels SEARCHMON_STATE_DIR=/var/lib/searchmon
USER 10001:10001
EXPOSE 9770
ENTRYPOINT ["/opt/searchmon/entrypoint"]
CMD ["serve", "--listen", "0.0.0.0:9770"]
