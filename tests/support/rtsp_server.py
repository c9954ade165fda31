"""GStreamer's RTSP server on loopback, for Debian's own Python: rtsp_server.py PORT PASSWORD PIPELINE"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

port, password, pipeline = sys.argv[1:]
Gst.init(None)
factory, token, auth = GstRtspServer.RTSPMediaFactory(), GstRtspServer.RTSPToken(), GstRtspServer.RTSPAuth()
factory.set_launch(f"( {pipeline} name=pay0 )")
role = "viewer, media.factory.access=true, media.factory.construct=true"
factory.add_role_from_structure(Gst.Structure.new_from_string(role))
token.set_string("media.factory.role", "viewer")
auth.set_supported_methods(GstRtsp.RTSPAuthMethod.DIGEST)
auth.add_digest("admin", password, token)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
server.set_auth(auth)
server.get_mount_points().add_factory("/door", factory)
server.attach(None)
GLib.MainLoop().run()
