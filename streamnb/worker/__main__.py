"""What the supervisor starts. People run `streamnb work`."""

from streamnb.processes import be_child
from streamnb.worker.process import Orders, obey

be_child(Orders, obey)
