# From the repository's root: docker build --file deploy/Dockerfile --tag tailcheck .
FROM python:3.12-slim

ENV DO_NOT_TRACK=1 PREFECT_SERVER_ANALYTICS_ENABLED=false PYTHONUNBUFFERED=1

# Readers to add, from: excel, delta, s3, sql, dask.
ARG EXTRAS=s3,sql
COPY . /opt/tailcheck
RUN pip install --no-cache-dir --constraint /opt/tailcheck/constraints.txt "/opt/tailcheck[${EXTRAS}]"

RUN useradd --create-home --uid 1000 tailcheck && install --directory --owner tailcheck /checks
USER tailcheck
# The server unpacks its UI as it starts, by default into a folder that only root may write.
ENV PREFECT_UI_STATIC_DIRECTORY=/home/tailcheck/ui
WORKDIR /checks
CMD ["prefect", "worker", "start", "--pool", "tailcheck", "--type", "process"]
