"""Options of the group-level analysis."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, field_validator, model_validator

Method = Literal["anyway", "jica", "mcca", "mcca-jica", "parallel-ica", "ds-ica", "drcca"]
CHOSEN_ON_APPLYING = {"associations", "covariates", "categorical", "color_by"}  # a model fixes the rest


class AnalysisOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    method: Method = Field("anyway", description="the fusion method")
    solver: Literal["lbfgs", "sgd"] = Field(
        "lbfgs", description="solver of aNy-way ICA; sgd is the paper's algorithm"
    )
    n_components: list[PositiveInt | Literal["auto"]] = Field(
        ["auto"], min_length=1, description="components: a number or auto, for all modalities or one each"
    )
    link_weight: Annotated[float, Field(ge=0, allow_inf_nan=False)] | Literal["auto"] = Field(
        "auto", description="weight of linkage against independence; 0 gives separate ICAs, then matched"
    )
    random_seed: int = Field(0, ge=0, lt=2**32, description="seed of every random choice")
    missing: Literal["drop", "keep"] = Field(
        "drop", description="subjects who lack a modality: leave them out, or use what they have"
    )
    confounds: list[str] = Field([], description="participants columns to remove before the fit")
    categorical: list[str] = Field(
        [], description="participants columns whose numbers are codes for categories, such as a site"
    )
    n_folds: int = Field(5, ge=0, description="folds for held-out linkage; 0 turns it off")
    fold_groups: str | None = Field(
        None, description="participants column, such as family or site, whose groups stay in one fold"
    )
    n_permutations: int = Field(1000, ge=0, description="permutations for the test of links; 0 turns it off")
    exchangeability_blocks: str | None = Field(
        None, description="participants column; subjects are shuffled only within its groups"
    )
    n_restarts: int = Field(10, ge=0, description="restarts for stability; 0 turns them off")
    n_resamples: int = Field(20, ge=0, description="resamples of subjects for stability; 0 turns them off")
    associations: list[str] = Field([], description="participants columns to test loadings against")
    covariates: list[str] = Field([], description="participants columns to adjust associations for")
    color_by: str | None = Field(None, description="participants column that colours the scatter plots")

    @field_validator("n_components", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("n_folds")
    @classmethod
    def _off_or_several(cls, value: int) -> int:
        if value == 1:
            raise ValueError("use 2 folds or more, or 0 to turn held-out linkage off")
        return value

    @model_validator(mode="after")
    def _only_for_anyway(self) -> Self:
        if self.method != "anyway" and (self.solver != "lbfgs" or self.link_weight != "auto"):
            raise ValueError(f"solver and link_weight belong to the method anyway, not to {self.method}")
        return self

    @property
    def participant_columns(self) -> list[str]:
        """Every participants column that these options name."""
        single = [self.fold_groups, self.exchangeability_blocks, self.color_by]
        named = [*self.confounds, *self.associations, *self.covariates, *self.categorical, *single]
        return list(dict.fromkeys(name for name in named if name))

    @property
    def adjusted_for(self) -> list[str]:
        """Loadings are free of the confounds, so the variables that they are tested on must be too."""
        return [*self.covariates, *self.confounds]
