stallmap_feature(USES links)
