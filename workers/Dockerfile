# From the top of the checkout: docker build -f workers/Dockerfile -t streamnb:0.2.0 .
FROM python:3.14-slim AS build
# Any of "encoder", "kafka", "parquet" and "rabbitmq", with commas between.
ARG EXTRAS=""
WORKDIR /src
COPY . .
RUN python -m venv /opt/streamnb \
 && /opt/streamnb/bin/pip install --no-cache-dir -c requirements.lock ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.14-slim
COPY --from=build /opt/streamnb /opt/streamnb
# Kernels for the builder's own processor would be compiled again on any other.
ENV PATH=/opt/streamnb/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/streamnb \
    NUMBA_CPU_NAME=generic \
    STREAMNB_INSTALL_REDIS=false \
    STREAMNB_LOG_FORMAT=json
# Numba reads no cache that it cannot write.
RUN useradd --uid 10001 --user-group --create-home streamnb \
 && install -d -o streamnb -g streamnb /var/cache/streamnb
USER 10001:10001
RUN streamnb compile
ENTRYPOINT ["streamnb"]
CMD ["work"]
