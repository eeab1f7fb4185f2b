"""The HTTP status of each error code."""

from thenar.frontend.service.failures import Code

STATUSES = {
    Code.NOT_JSON: 400,
    Code.NOT_A_REQUEST: 400,
    Code.BAD_PARAMS: 400,
    Code.NO_TOKEN: 401,
    Code.OUTSIDE_ROOTS: 403,
    Code.NO_METHOD: 404,
    Code.TOO_SLOW: 408,
    Code.MODEL_MISMATCH: 409,
    Code.GALLERY: 409,
    Code.CALIBRATION: 409,
    Code.TOO_LARGE: 413,
    Code.IMAGE: 422,
    Code.NO_HAND: 422,
    Code.SEVERAL_HANDS: 422,
    Code.NOT_COMPARABLE: 422,
    Code.TEMPLATE: 422,
    Code.LABEL: 422,
    Code.INTERNAL: 500,
    Code.BUNDLE: 500,
    Code.BACKEND: 500,
    Code.BUSY: 503,
}
