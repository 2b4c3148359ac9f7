stallmap_feature(HOT batcher.cpp USES links watch)
