FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/shoal \
 && /opt/shoal/bin/pip install --no-cache-dir --constraint /src/constraints.txt '/src[kafka,mqtt]'
# The kernels are cached beside their modules, for the CPU that builds the image.
RUN /opt/shoal/bin/python -I -c "import offline, stream_algos; stream_algos.warm_up(); offline.warm_up()"

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home shoal \
 && install -d -o shoal -m 700 /data
COPY --from=build /opt/shoal /opt/shoal
# With an arena for each thread, glibc keeps much of the memory that large requests have freed.
ENV PATH=/opt/shoal/bin:$PATH \
    MALLOC_ARENA_MAX=2 \
    SHOAL_HOST=0.0.0.0 \
    SHOAL_PORT=8000 \
    SHOAL_DATA_DIR=/data
USER 10001
WORKDIR /home/shoal
VOLUME /data
EXPOSE 8000
# On another kind of CPU the first start compiles the kernels again.
HEALTHCHECK --interval=5s --timeout=5s --start-period=180s \
    CMD ["python", "-I", "-S", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['SHOAL_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["shoal", "serve"]
