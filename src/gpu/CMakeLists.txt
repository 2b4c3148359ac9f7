stallmap_feature(HOT host_stream.cpp BACKEND cuda)
