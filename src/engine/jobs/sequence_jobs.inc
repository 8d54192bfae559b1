// This family's part of the Catalog: ", struct Name" for each job.
, struct MineSequences, struct MeasureEpisodeRules
