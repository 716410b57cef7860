# From the repository's root: docker build -f deploy/Dockerfile -t sluicegate .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY streams streams
RUN python -m venv /opt/sluicegate
RUN /opt/sluicegate/bin/pip install --no-cache-dir --constraint constraints.txt ".[kube]"
RUN /opt/sluicegate/bin/pip uninstall --yes pip

FROM python:3.11-slim
COPY --from=build /opt/sluicegate /opt/sluicegate
ENV PATH=/opt/sluicegate/bin:$PATH PYTHONUNBUFFERED=1
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["sluice"]
CMD ["worker", "--http-host", "0.0.0.0", "--http-port", "6066"]
