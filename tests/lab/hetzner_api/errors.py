"""The API's error replies."""

from .records import Record


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.body: Record = {"error": {"code": code, "message": message, "details": None}}


def not_found(what: str) -> ApiError:
    return ApiError(404, "not_found", f"{what} not found")


def invalid_input(name: str) -> ApiError:
    return ApiError(400, "invalid_input", f"invalid input in field '{name}'")
