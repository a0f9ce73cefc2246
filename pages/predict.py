from fgar.ui import jobs
from fgar.ui.artifacts import choose_model, stop_until_trained
from fgar.ui.layout import catch_errors, render_page
from fgar.ui.prediction_form import show_prediction_form
from fgar.ui.predictions import show_latest_predictions

with render_page("Predict", "Label new clips or whole recordings, and see why."):
    model = choose_model()
    if model is None:
        stop_until_trained("There is no model yet. Every run on the Train page saves one.")
    with catch_errors():
        show_prediction_form(model)
    jobs.monitor_job("prediction")
    show_latest_predictions(model)
