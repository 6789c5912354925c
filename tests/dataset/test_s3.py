"""Object storage, against moto's S3 server on loopback."""

import hashlib
import http.server
import os
import threading
import urllib.request

import fsspec
import pytest
from helpers import SMALL, SMALL_JOB, contents, invoke

from synthgen import Dataset, InputError
from synthgen.dataset.store import open_store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def s3():
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("AWS_DEFAULT_REGION", "us-east-1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            patch.setenv(name, "test")
        client = boto3.client("s3")
        client.create_bucket(Bucket="bucket")
        yield client
        # In this process, fsspec would otherwise keep its connection to the stopped server.
        fsspec.get_filesystem_class("s3").clear_instance_cache()
    server.stop()


def objects(s3, prefix):
    keys = [entry["Key"] for entry in s3.list_objects_v2(Bucket="bucket", Prefix=prefix).get("Contents", [])]
    bodies = {key.removeprefix(prefix): s3.get_object(Bucket="bucket", Key=key)["Body"].read() for key in keys}
    return {key: hashlib.sha256(body).hexdigest() for key, body in bodies.items()}


def test_a_bucket_is_grown_repaired_and_read_like_a_folder(s3, reference):
    import torch

    url = "s3://bucket/my fine"
    invoke("render", *SMALL, "--n", 45, "--shard-size", 20, "--out", url, "--workers", 1)
    assert len(Dataset(url, "all")) == 45
    invoke(*SMALL_JOB, "--out", url, "--workers", 1)
    s3.put_object(Bucket="bucket", Key="my fine/train/000002.tar", Body=b"000000040")
    with pytest.raises(InputError, match="000002.tar has 9 bytes"):
        Dataset(url)
    invoke("verify", url, "--repair")
    assert objects(s3, "my fine/") == contents(reference)
    data = Dataset(url)
    assert data[-1].label == Dataset(reference)[-1].label
    batches = torch.utils.data.DataLoader(data, 25, num_workers=2, multiprocessing_context="fork", timeout=60)
    assert torch.cat([batch.label["scene"] for batch in batches]).tolist() == [i for i in range(110) if i % 10 != 9]


def test_a_failed_write_publishes_nothing_and_only_one_rival_creates_a_file(s3):
    store = open_store("s3://bucket/atomic")
    with pytest.raises(ZeroDivisionError), store.draft("0") as draft:
        draft.write(b"half")
        raise ZeroDivisionError
    assert not objects(s3, "atomic/")
    store.write("manifest.json", b"first", "manifest", overwrite=False)
    with pytest.raises(FileExistsError):
        store.write("manifest.json", b"second", "manifest", overwrite=False)
    assert store.read("manifest.json") == b"first"


def test_a_listing_is_whole_and_sees_other_clients_writes(s3):
    store = open_store("s3://bucket/many")
    s3.put_object(Bucket="bucket", Key="many/receipts/first", Body=b"x")
    assert store.sizes("receipts") == {"first": 1}
    for i in range(1001):  # more than one page
        s3.put_object(Bucket="bucket", Key=f"many/receipts/{i}", Body=b"")
    assert len(store.names("receipts")) == 1002


def test_a_busy_server_is_asked_again(s3, monkeypatch):
    s3.put_object(Bucket="bucket", Key="busy/file", Body=b"content", ACL="public-read")
    real = os.environ["AWS_ENDPOINT_URL"]
    refusals = []

    class Busy(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", "7")
            self.end_headers()

        def do_GET(self):
            refusals.append(len(refusals) < 2)
            body = (
                b"<Error><Code>SlowDown</Code></Error>"
                if refusals[-1]
                else urllib.request.urlopen(real + self.path).read()
            )
            self.send_response(503 if refusals[-1] else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Busy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{proxy.server_port}")
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        assert open_store("s3://bucket/busy").read("file") == b"content"
        fsspec.get_filesystem_class("s3").clear_instance_cache()
        proxy.shutdown()
    assert refusals == [True, True, False]


def test_a_missing_bucket_is_named(s3):
    assert "bucket does not exist" in invoke(*SMALL_JOB, "--out", "s3://absent/fine", status=2)
