// This family's part of the Catalog: ", struct Name" for each job.
, struct MineTopRules, struct Recommend
