"""Tells whether a path is on a network share."""

import sys
from pathlib import Path

_NETWORK = {
    "afpfs", "afs", "beegfs", "blobfuse", "blobfuse2", "ceph", "ceph-fuse", "cifs", "davfs", "gcsfuse", "glusterfs",
    "gpfs", "gvfsd-fuse", "lustre", "nfs", "nfs4", "rclone", "s3fs", "smb3", "smbfs", "sshfs", "webdav",
}  # fmt: skip


def share_of(path: Path) -> str | None:
    """The share that holds `path`, in words for a message, or `None` on a local disk. The path need not exist."""
    real = path.resolve()
    if sys.platform == "win32":  # a mapped drive letter resolves to \\server\share
        return real.drive if real.drive.startswith("\\\\") and not real.drive.endswith(":") else None
    else:  # noqa: RET505
        import psutil

        above = [one for one in psutil.disk_partitions(all=True) if real.is_relative_to(one.mountpoint)]
        mount = max(reversed(above), key=lambda one: len(one.mountpoint), default=None)  # a later mount hides another
        if mount and mount.fstype.removeprefix("fuse.") in _NETWORK:
            return f"{mount.fstype} at {mount.mountpoint}"
        return None
