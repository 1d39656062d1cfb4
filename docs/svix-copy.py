#!/usr/bin/env python3
"""Copies event types, applications, endpoints and secrets from one Svix-compatible server to another.

The tokens are read from SOURCE_TOKEN and TARGET_TOKEN. The source is only read. A repeated run updates the target,
and deletes nothing. The exit status is 1 if anything could not be copied.
"""

import argparse
import json
import os
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid

MAX_ATTEMPTS = 5
TIMEOUT_SECONDS = 30


class ApiError(Exception):
    def __init__(self, message, status=0):
        super().__init__(message)
        self.status = status


class RedirectRejector(urllib.request.HTTPRedirectHandler):
    """Keeps the token from being sent to another URL."""

    def redirect_request(self, *_):
        return None


class Server:
    def __init__(self, url, token):
        self.url, self.token = url.rstrip("/") + "/api/v1", token
        self.opener = urllib.request.build_opener(RedirectRejector)

    def send_request(self, method, path, body=None):
        headers = {"Authorization": "Bearer " + self.token, "Content-Type": "application/json"}
        if method == "POST":
            headers["idempotency-key"] = str(uuid.uuid4())
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                with self.opener.open(request, timeout=TIMEOUT_SECONDS) as response:
                    return json.loads(response.read() or "null")
            except urllib.error.HTTPError as error:
                if error.code not in (429, 502, 503, 504) or attempt == MAX_ATTEMPTS:
                    detail = error.read(1000).decode(errors="replace")
                    raise ApiError(f"{method} {request.full_url} returned {error.code}: {detail}", error.code) from None
                time.sleep(attempt)
            except (OSError, ValueError) as error:
                raise ApiError(f"{method} {request.full_url} failed: {error}") from None

    def list_items(self, path, **query):
        while True:
            page = self.send_request("GET", path + "?" + urllib.parse.urlencode({"limit": 250, **query}))
            yield from page["data"]
            if page["done"]:
                return
            query["iterator"] = page["iterator"]


def format_path(*segments):
    return "".join("/" + urllib.parse.quote(segment, safe="") for segment in segments)


def select_fields(item, *names):
    return {name: item[name] for name in names if item.get(name) is not None}


def select_rate(item):
    rate = item.get("throttleRate") or item.get("rateLimit")
    return {"throttleRate": rate} if rate else {}


class Copier:
    def __init__(self, source, target, keeps_ids):
        self.source, self.target, self.keeps_ids = source, target, keeps_ids
        self.counts = {"event types": 0, "applications": 0, "endpoints": 0, "problems": 0}

    def report_problem(self, name, problem):
        self.counts["problems"] += 1
        print("".join(c if c.isprintable() else " " for c in f"{name}: {problem}"), file=sys.stderr)

    def select_uid(self, item):
        return item["id"] if self.keeps_ids else item.get("uid") or item["id"]

    def copy_item(self, kind, name, copy, *arguments):
        try:
            copy(name, *arguments)
            self.counts[kind] += 1
        except ApiError as error:
            self.report_problem(name, error)

    def copy_all(self):
        for event_type in self.source.list_items("/event-type", include_archived="true", with_content="true"):
            self.copy_item("event types", event_type["name"], self.copy_event_type, event_type)
        for application in self.source.list_items("/app"):
            self.copy_item("applications", self.select_uid(application), self.copy_application, application)

    def copy_event_type(self, name, event_type):
        body = select_fields(event_type, "description", "archived", "deprecated", "groupName", "schemas")
        self.target.send_request("PUT", format_path("event-type", name), body)
        for field in ("featureFlags", "featureFlag", "descriptionTranslations"):
            if event_type.get(field):
                self.report_problem(name, f"{field} was not copied")

    def copy_application(self, uid, application):
        body = {"uid": uid, **select_fields(application, "name", "metadata"), **select_rate(application)}
        source_path, target_path = format_path("app", application["id"], "endpoint"), format_path("app", uid, "endpoint")
        self.target.send_request("PUT", format_path("app", uid), body)
        for endpoint in self.source.list_items(source_path):
            name = f"{uid}/{self.select_uid(endpoint)}"
            self.copy_item("endpoints", name, self.copy_endpoint, endpoint, source_path + format_path(endpoint["id"]), target_path)

    def copy_endpoint(self, name, endpoint, source_path, target_list_path):
        secret = self.source.send_request("GET", source_path + "/secret")["key"]
        headers = self.source.send_request("GET", source_path + "/headers")
        body = {"uid": self.select_uid(endpoint), **select_fields(endpoint, "url", "description", "metadata", "disabled", "channels"), **select_rate(endpoint)}
        if event_types := endpoint.get("eventTypes") or endpoint.get("filterTypes"):
            body["filterTypes"] = event_types
        target_path = target_list_path + format_path(body["uid"])
        try:
            self.target.send_request("POST", target_list_path, {**body, "secret": secret, "headers": headers["headers"]})
        except ApiError as error:
            if error.status != 409:
                raise
            self.update_endpoint(target_path, body, secret, headers["headers"])

        target_headers = self.target.send_request("GET", target_path + "/headers")
        target_names = {header.lower() for header in [*target_headers["headers"], *target_headers["sensitive"]]}
        for header in headers["sensitive"]:
            if header.lower() not in target_names:
                self.report_problem(name, f"the source does not reveal the value of the header {header!r}; set it on the target")
        if self.has_transformation(source_path):
            self.report_problem(name, "its transformation was not copied")

    def update_endpoint(self, path, body, secret, headers):
        self.target.send_request("PUT", path, body)
        if headers:
            self.target.send_request("PATCH", path + "/headers", {"headers": headers})
        if self.target.send_request("GET", path + "/secret")["key"] != secret:
            self.target.send_request("POST", path + "/secret/rotate", {"key": secret})

    def has_transformation(self, path):
        try:
            return self.source.send_request("GET", path + "/transformation").get("enabled")
        except ApiError as error:
            if error.status in (403, 404, 501):  # the source, or its plan, has no transformations
                return False
            raise


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source_url", help="such as https://api.eu.svix.com")
    parser.add_argument("target_url", help="such as https://hooks.example.com")
    parser.add_argument("--keep-ids", action="store_true", help="address each copy by the source's id, even if it has a uid")
    arguments = parser.parse_args()
    servers = []
    for url, variable in ((arguments.source_url, "SOURCE_TOKEN"), (arguments.target_url, "TARGET_TOKEN")):
        token = os.environ.get(variable, "").strip()
        if not token or not token.isprintable():
            parser.error(f"set {variable} to the token for {url}")
        if not url.startswith(("http://", "https://")):
            parser.error(f"the URL is {url!r}; expected one that starts with https:// or http://")
        servers.append(Server(url, token))

    copier = Copier(*servers, arguments.keep_ids)
    try:
        copier.copy_all()
    except ApiError as error:
        copier.report_problem("stopped", error)
    print(", ".join(f"{kind}: {count}" for kind, count in copier.counts.items()))
    return 1 if copier.counts["problems"] else 0


if __name__ == "__main__":
    sys.exit(main())
