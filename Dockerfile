FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libssl3 zlib1g \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /data firstcome
COPY --from=build /source/target/release/firstcome /usr/local/bin/
USER firstcome
ENV FIRSTCOME_LISTEN=0.0.0.0:8080 FIRSTCOME_DATA_DIR=/data
EXPOSE 8080
HEALTHCHECK --interval=10s --start-period=60s CMD ["firstcome", "healthcheck"]
ENTRYPOINT ["firstcome"]
CMD ["serve"]
