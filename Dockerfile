# Any image with Python 3.11 or later and its venv module will do.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY requirements.lock ./
RUN python3 -m venv /opt/why-pending && /opt/why-pending/bin/pip install --no-cache-dir --no-deps -r requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY deploy/chart/Chart.yaml deploy/chart/
COPY migrations migrations
COPY bot bot
RUN /opt/why-pending/bin/pip install --no-cache-dir --no-deps .

FROM ${BASE_IMAGE}
COPY --from=build /opt/why-pending /opt/why-pending
# Group 0 may write too, because OpenShift runs an image as an arbitrary user in that group.
RUN install -d -o 65532 -g 0 -m 0775 /data
ENV PATH=/opt/why-pending/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    WHY_PENDING_LISTEN="*:8080"
USER 65532:65532
# The default database is a file in the working folder. Only that and /tmp are ever written to.
WORKDIR /data
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["why-pending"]
CMD ["serve"]
