"""Serves a home's pages to this machine while `fraud ui` runs, so that Dagster can link to them."""

import os
import socket
import sys

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles

from fraud_assets.base.worker import end_with

if __name__ == "__main__":
    end_with(os.getppid())
    _, folder, listener = sys.argv
    app = FastAPI(openapi_url=None)
    app.mount("/", StaticFiles(directory=folder, html=True, check_dir=False))
    # Another website could otherwise read the pages by pointing its own name at this machine.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1"])
    server = uvicorn.Server(uvicorn.Config(app, log_level="critical"))
    server.run([socket.socket(fileno=int(listener))])
