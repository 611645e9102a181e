"""Upstream `laya`'s own HTTP server on one local checkpoint: python -m bench.upstream DIR PORT"""

import sys

import uvicorn
from laya.router import Router
from laya.serve import create_app

if __name__ == "__main__":
    router = Router(models={"english": sys.argv[1]}, device="cpu")
    router.preload(["english"])
    uvicorn.run(create_app(router), host="127.0.0.1", port=int(sys.argv[2]), log_level="error")
