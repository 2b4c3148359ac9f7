stallmap_feature(HOT data_check.cpp timing.cpp)
