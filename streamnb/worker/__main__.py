"""What the supervisor starts. People run `streamnb work`."""

from streamnb.worker.process import be_child

be_child()
