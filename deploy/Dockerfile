# From the repository's root: docker build --file deploy/Dockerfile --tag tailcheck .
FROM python:3.12-slim

ENV DO_NOT_TRACK=1 PREFECT_SERVER_ANALYTICS_ENABLED=false PYTHONUNBUFFERED=1

# Readers to add, from: excel, delta, s3, sql, dask.
ARG EXTRAS=s3,sql
COPY . /opt/tailcheck
RUN pip install --no-cache-dir --constraint /opt/tailcheck/constraints.txt "/opt/tailcheck[${EXTRAS}]"

RUN useradd --create-home --uid 1000 tailcheck && install --directory --owner tailcheck /checks
USER tailcheck
WORKDIR /checks
CMD ["prefect", "worker", "start", "--pool", "tailcheck", "--type", "process"]
