stallmap_feature(USES bench)
