# From the repository's root: docker build -f docker/Dockerfile -t mendflow .
FROM python:3.11-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/mendflow UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
# The dependencies first, so that a change of code does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --no-install-project
COPY README.md LICENSE ./
COPY src src
COPY services services
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home mendflow && install -d -o mendflow /data /work
COPY --from=build /opt/mendflow /opt/mendflow
ENV PATH=/opt/mendflow/bin:$PATH MENDFLOW_DATA=/data MENDFLOW_LOG_FORMAT=json
USER 10001
# mendflow.toml and the tools that it names go here.
WORKDIR /work
ENTRYPOINT ["mendflow"]
