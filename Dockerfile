# `make image` builds this. It holds nothing from another image, so it needs no registry:
# deploy/dist.sh puts the binary, and the few files around it, into dist/image.
FROM scratch
ARG TARGETARCH

# Root certificates, the user, and /data, /files and /tmp. Time zones are in the binary.
ADD dist/image/rootfs.tar /
COPY dist/image/gridnode-${TARGETARCH} /usr/local/bin/gridnode

# A node that listens like this refuses to start without GRIDNODE_TOKEN and GRIDNODE_CLUSTER_KEY.
ENV PATH=/usr/local/bin \
    GRIDNODE_HTTP=:8420 \
    GRIDNODE_GOSSIP=:7946 \
    GRIDNODE_PEER=:7947 \
    GRIDNODE_DATA_DIR=/data \
    GRIDNODE_FILES_ROOT=/files
USER 65532:65532
WORKDIR /files
VOLUME /data
EXPOSE 8420 7946 7946/udp 7947

# Not --ready: a scheduler that replaced each node that waits for its peers would never get a majority.
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m CMD ["gridnode", "health"]
ENTRYPOINT ["gridnode"]
CMD ["serve"]
