"""Tree induction: split search, deep random trees and gradient boosting."""
