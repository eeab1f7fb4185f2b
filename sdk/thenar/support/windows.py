"""Owner-only files on Windows, which ignores a file's mode."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

# Nothing inherited; full access for the system, administrators and the file's owner.
_OWNER_ONLY = "D:P(A;;FA;;;SY)(A;;FA;;;BA)(A;;FA;;;OW)"
_SDDL_REVISION = 1
_GENERIC_WRITE = 0x40000000
_NOT_SHARED = 0
_CREATE_NEW = 1
# So that a dangling link counts as a taken name.
_OPEN_REPARSE_POINT = 0x00200000
_INVALID_HANDLE = wintypes.HANDLE(-1).value

_advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateFileW.restype = wintypes.HANDLE


class _SecurityAttributes(ctypes.Structure):
    _fields_ = (
        ("length", wintypes.DWORD),
        ("descriptor", wintypes.LPVOID),
        ("inherit_handle", wintypes.BOOL),
    )


def create_owner_only(path: str) -> None:
    """Makes an empty file that has its access list from the first moment.

    Raises:
        OSError: The name is taken, or cannot be made.
    """
    if "\0" in path:
        raise ValueError("embedded null character in path")
    descriptor = wintypes.LPVOID()
    if not _advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW(
        _OWNER_ONLY, _SDDL_REVISION, ctypes.byref(descriptor), None
    ):
        raise ctypes.WinError(ctypes.get_last_error())
    attributes = _SecurityAttributes(ctypes.sizeof(_SecurityAttributes), descriptor, False)
    handle = _kernel32.CreateFileW(
        path,
        _GENERIC_WRITE,
        _NOT_SHARED,
        ctypes.byref(attributes),
        _CREATE_NEW,
        _OPEN_REPARSE_POINT,
        None,
    )
    code = ctypes.get_last_error()
    _kernel32.LocalFree(descriptor)
    if handle == _INVALID_HANDLE:
        raise OSError(None, ctypes.FormatError(code), path, code)
    _kernel32.CloseHandle(wintypes.HANDLE(handle))
