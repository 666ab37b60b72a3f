"""What the supervisor starts. People run `streamnb serve`."""

from streamnb.processes import be_child
from streamnb.serve.process import serve
from streamnb.serve.supervisor import Orders

be_child(Orders, serve)
