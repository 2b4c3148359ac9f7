stallmap_feature(HOT file_layout.cpp host_engine.cpp phase.cpp tally.cpp BACKEND cuda/cufile)
